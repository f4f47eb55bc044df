package tty

import "golang.org/x/sys/unix"

const getModes, flushAndSetModes = unix.TCGETS, unix.TCSETSF
