#!/bin/sh
# Starts gcefleet's plugin. Terraform hashes this file into lock files, so it names no path of any machine.
# The first record is in the mirror, reached through Terraform's link. The second serves copies of this file.
for record in "${0%/*}/../../plugin-path" "${XDG_DATA_HOME:-$HOME/.local/share}/gcefleet/plugin-path"; do
    if [ -r "$record" ]; then
        IFS= read -r plugin <"$record"
        [ -x "$plugin" ] && exec "$plugin" "$@"
        # Terraform shows the user standard output, and only logs standard error.
        echo "gcefleet is no longer at $plugin. Install it again, then run: gcefleet install"
        exit 1
    fi
done
command -v terraform-provider-gcefleet >/dev/null && exec terraform-provider-gcefleet "$@"
echo "gcefleet is not installed for this user. Install it, then run: gcefleet install"
exit 1
