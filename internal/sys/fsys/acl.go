package fsys

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	posixACL = "system.posix_acl_access"
	nfs4ACL  = "system.nfs4_acl"
	// maxACLSize is Linux's limit for any extended attribute.
	maxACLSize = 64 << 10
)

// An ACL is a folder's access list, as the kernel encodes it. The zero ACL means that the mode says it all.
type ACL struct {
	POSIX []byte `json:"posix,omitempty"`
	NFS4  []byte `json:"nfs4,omitempty"`
}

// IsZero reports whether there is no list.
func (a ACL) IsZero() bool { return len(a.POSIX)+len(a.NFS4) == 0 }

// ACLOf returns the list of the file at path.
func ACLOf(path string) ACL {
	return readACL(func(name string, buf []byte) (int, error) { return unix.Getxattr(path, name, buf) })
}

// ACLOfOpen returns the list of an open file.
func ACLOfOpen(fd int) ACL {
	return readACL(func(name string, buf []byte) (int, error) { return unix.Fgetxattr(fd, name, buf) })
}

func readACL(get func(name string, buf []byte) (int, error)) ACL {
	read := func(name string) ([]byte, error) {
		buf := make([]byte, 512)
		size, err := get(name, buf)
		if errors.Is(err, unix.ERANGE) {
			buf = make([]byte, maxACLSize)
			size, err = get(name, buf)
		}
		if err != nil {
			return nil, err
		}
		return buf[:size], nil
	}
	var a ACL
	var err error
	a.POSIX, err = read(posixACL)
	if errors.Is(err, unix.ENOTSUP) {
		a.NFS4, _ = read(nfs4ACL)
	}
	return a
}

// SetOn gives the open file this list, which also sets its mode. The zero ACL takes an inherited list away.
func (a ACL) SetOn(fd int) error {
	switch {
	case len(a.POSIX) > 0:
		return unix.Fsetxattr(fd, posixACL, a.POSIX, 0)
	case len(a.NFS4) > 0:
		return unix.Fsetxattr(fd, nfs4ACL, a.NFS4, 0)
	case len(ACLOfOpen(fd).POSIX) > 0:
		return unix.Fremovexattr(fd, posixACL)
	}
	return nil
}

// RemovePOSIXACLs takes from an open file its list, and the one that a folder hands down.
func RemovePOSIXACLs(fd int) error {
	_ = unix.Fremovexattr(fd, "system.posix_acl_default") // it may have none
	return ACL{}.SetOn(fd)
}
