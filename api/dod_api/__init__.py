"""The ways in to dod: the server, its client and the command line.

cli.py        the `dod` command; commands/ has a module for each feature, and terminal.py is what they share
server/       how a request is checked, recorded and computed; routes/ has a module for each feature
client/       a server's studies and jobs, from Python
page/         the web page; showing.py says which sections of the report each of its views shows
messages.py   the bodies that server and client exchange; encoding.py turns them into JSON
importing.py  tables into studies, for the command line and the server alike
demo.py       the whole loop on simulated reactors
"""

import lazy_loader

# The names in __init__.pyi load on first use: `dod --help` must not wait for the client.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
