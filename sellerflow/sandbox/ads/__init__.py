"""Amazon Ads: the advertisers, their figures, and the APIs that report them."""
