"""Warnings from code that runs both inside and outside a flow."""

import logging

from prefect import get_run_logger
from prefect.exceptions import MissingContextError


def warn(text: str) -> None:
    try:
        get_run_logger().warning("%s", text)
    except MissingContextError:
        logging.getLogger(__name__).warning("%s", text)
