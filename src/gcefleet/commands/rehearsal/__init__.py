"""`gcefleet run --emulator`: what goes into the emulator beforehand, and what is reported afterwards."""
