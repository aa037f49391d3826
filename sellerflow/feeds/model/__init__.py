"""The types and pure decisions of feeds. Nothing here touches the database or the network."""
