from sellerflow.feeds.model.results import internal_error

__all__ = ["internal_error"]
