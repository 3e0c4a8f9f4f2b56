"""Under `gcefleet run --emulator`, the answers for Google's types whose API the emulator lacks."""
