"""Rules, and what they make of a request and of a reply. Only neutral values come in here."""
