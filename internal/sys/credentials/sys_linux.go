package credentials

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The kernel keeps ids for each thread. It is the libraries' wrappers that change them all.
const perThread = true

func threadID() int { return unix.Gettid() }

func setUser(uid uint32) error { return setEffective(unix.SYS_SETRESUID, uintptr(uid)) }

func setGroups(primary int, all []int) error {
	return errors.Join(unix.Setgroups(all), setEffective(unix.SYS_SETRESGID, uintptr(primary)))
}

func setEffective(call, id uintptr) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, id, unchanged); errno != 0 {
		return errno
	}
	return nil
}
