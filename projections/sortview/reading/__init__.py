"""Reading a listing. All but the reader itself is pure."""
