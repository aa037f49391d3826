"""The logic of sellerflow. Nothing in this package imports Prefect."""
