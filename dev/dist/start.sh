#!/bin/sh
# Starts gcefleet with the Python of this archive. It sets no variable, so the programs that gcefleet starts inherit none.
case $0 in */*) ;; *) exec /bin/sh "./$0" "$@" ;; esac
exec "${0%/*}/@PYTHON@" -I -c 'import sys; sys.argv[0] = "@NAME@"; from @MODULE@ import main; main()' "$@"
