"""Create, poll, download and resume the reports that Amazon produces on request, for any source."""
