"""What the tests share: a scripted model server, a running toolbooth, and each API's wire format."""
