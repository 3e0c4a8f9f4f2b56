"""Takes in what another Compute Engine holds, as if the emulator had made it. Nothing here makes a call.

`listings` says what there is to read, `snapshot` holds the answers, `references` finds what they still lack, and
`loading` puts them into a world.
"""
