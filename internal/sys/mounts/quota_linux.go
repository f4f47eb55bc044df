package mounts

import (
	"cmp"
	"unsafe"

	"golang.org/x/sys/unix"
)

// dqblk is the kernel's struct if_dqblk. Limits on space count blocks of 1,024 bytes, and zero is no limit.
type dqblk struct {
	hardBlocks, softBlocks, bytes uint64
	hardFiles, softFiles, files   uint64
	_                             [3]uint64
}

// quotasOn returns the limits that a local file system sets for a user and a group.
func quotasOn(m Mount, uid, gid uint32) (quotas []quota) {
	const getUserQuota, getGroupQuota = 0x80000700, 0x80000701 // QCMD(Q_GETQUOTA, type)
	device, err := unix.BytePtrFromString(m.Source)
	if err != nil {
		return nil
	}
	ask := func(name string, command, id uint32) {
		var q dqblk
		if _, _, errno := unix.Syscall6(unix.SYS_QUOTACTL, uintptr(command), uintptr(unsafe.Pointer(device)), uintptr(id), uintptr(unsafe.Pointer(&q)), 0, 0); errno == 0 {
			quotas = append(quotas, quota{name, q.bytes, 1024 * cmp.Or(q.softBlocks, q.hardBlocks)}, quota{name, q.files, cmp.Or(q.softFiles, q.hardFiles)})
		}
	}
	ask("your quota", getUserQuota, uid)
	ask("the group's quota", getGroupQuota, gid)
	return quotas
}
