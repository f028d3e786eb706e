// Nothing needs configuring.
