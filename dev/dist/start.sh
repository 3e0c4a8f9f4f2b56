#!/bin/sh
# Starts gcefleet with the Python of this archive. It sets no variable, so the programs that gcefleet starts inherit none.
case $0 in */*) ;; *) exec /bin/sh "./$0" "$@" ;; esac
[ -L "$0" ] && exec /bin/sh "$(command -p readlink -f -- "$0")" "$@"
# These describe another Python, and -I does not shut them out.
unset PYTHONEXECUTABLE __PYVENV_LAUNCHER__ _PYTHON_SYSCONFIGDATA_NAME
# Python would drop the ".." after a linked folder, and then miss its modules.
exec "$(CDPATH='' cd -P -- "${0%/*}/" && pwd -P)/@PYTHON@" -I \
    -c 'import sys; sys.argv[0] = "@NAME@"; from @MODULE@ import main; main()' "$@"
