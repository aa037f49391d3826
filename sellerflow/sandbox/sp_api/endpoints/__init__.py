"""The HTTP operations of the Selling Partner API, which read and change the state in the package above."""
