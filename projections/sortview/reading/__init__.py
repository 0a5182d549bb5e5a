"""Reading a listing. All but `reader` and `listing` is pure, over the protocol in `storage`."""
