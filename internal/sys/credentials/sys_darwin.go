package credentials

import (
	"errors"
	"syscall"
)

// macOS changes the ids of the whole process.
const perThread = false

func threadID() int { return 0 }

func setUser(uid uint32) error { return syscall.Seteuid(int(uid)) }

func setGroups(primary int, all []int) error {
	return errors.Join(syscall.Setgroups(all), syscall.Setegid(primary))
}
