"""Takes orders, charges them and mails the receipts."""
