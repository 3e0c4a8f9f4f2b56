"""Schema, validation, planning and upgrade of any declared resource. No I/O."""
