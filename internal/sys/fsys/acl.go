package fsys

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	posixACL = "system.posix_acl_access"
	nfs4ACL  = "system.nfs4_acl"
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
		size, err := get(name, nil)
		if err != nil {
			return nil, err
		}
		buf := make([]byte, size)
		size, err = get(name, buf)
		return buf[:max(size, 0)], err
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

// A posixEntry is one entry of a POSIX list, which is a version number and then these, little-endian.
type posixEntry struct {
	Tag, Perm uint16
	ID        uint32
}

// The tags of POSIX entries, in the order in which they must come.
const (
	tagOwner uint16 = 1 << iota
	tagUser
	tagOwningGroup
	tagGroup
	tagMask
	tagOthers
)

func (a ACL) posixEntries() []posixEntry {
	entries := make([]posixEntry, max(0, len(a.POSIX)-4)/8)
	_, _ = binary.Decode(a.POSIX[min(4, len(a.POSIX)):], binary.LittleEndian, entries)
	return entries
}

// An nfs4Entry is one entry of an NFSv4 list, which is a count and then these, big-endian (RFC 7530, section 6.2.1).
type nfs4Entry struct {
	kind, flags, mask uint32
	who               string
}

const (
	nfs4Allow, nfs4Deny          = 0, 1
	nfs4InheritOnly, nfs4IsGroup = 0x8, 0x40
	nfs4Read, nfs4Execute        = 0x1, 0x20
	// nfs4Look is reading a file's attributes and its list; nfs4Change is writing those and its data.
	nfs4Look, nfs4Change = 0x120080, 0x40106
)

// nfs4Entries leaves out the entries that are only for a folder's new files.
func (a ACL) nfs4Entries() (entries []nfs4Entry) {
	word := binary.BigEndian.Uint32
	for rest := a.NFS4[min(4, len(a.NFS4)):]; len(rest) >= 16; {
		length := min(int(word(rest[12:])&0xffff), len(rest)-16)
		if e := (nfs4Entry{word(rest), word(rest[4:]), word(rest[8:]), string(rest[16 : 16+length])}); e.flags&nfs4InheritOnly == 0 {
			entries = append(entries, e)
		}
		rest = rest[min(len(rest), 16+(length+3)&^3):]
	}
	return entries
}

// NamesAnyone reports whether the list says more than a mode can. An NFSv4 server gives a list for every file.
func (a ACL) NamesAnyone() bool {
	return len(a.POSIX) > 0 || slices.ContainsFunc(a.nfs4Entries(), func(e nfs4Entry) bool {
		return !slices.Contains([]string{"OWNER@", "GROUP@", "EVERYONE@"}, e.who)
	})
}

// ReadersFor returns a list for file that lets read it just those who can enter the folder whose list is a.
// The file's owner keeps their permissions, and everyone else also gets rest, which is 0 to 7.
// It returns the zero ACL if that cannot be said.
func (a ACL) ReadersFor(folder, file Stat, rest uint32) ACL {
	if len(a.NFS4) > 0 {
		if rest != 0 || !a.NamesAnyone() {
			return ACL{}
		}
		return a.nfs4Readers(folder.GID == file.GID)
	}
	const none, read = ^uint32(0), 4
	entries := a.posixEntries()
	if len(entries) == 0 {
		entries = []posixEntry{{tagOwner, uint16(folder.Mode >> 6), 0}, {tagOwningGroup, uint16(folder.Mode >> 3), 0}, {tagOthers, uint16(folder.Mode), 0}}
	}
	list := []posixEntry{{tagOwner, uint16(file.Mode >> 6 & 7), none}, {tagOwningGroup, uint16(rest), none}, {tagMask, uint16(read | rest), none}}
	for _, e := range entries {
		// With a list, the group's bits of the mode are the mask.
		masked := e.Tag != tagOwner && e.Tag != tagOthers && folder.Mode&0o010 == 0
		enters := e.Perm&1 != 0 && !masked
		if e.Perm = uint16(rest); enters {
			e.Perm |= read
		}
		switch e.Tag {
		case tagOwner:
			e.Tag, e.ID = tagUser, folder.UID
		case tagOwningGroup:
			e.Tag, e.ID = tagGroup, folder.GID
		}
		// The owner's entry comes first and is the only one that counts for them; a group's entries add up.
		switch i := slices.IndexFunc(list, func(o posixEntry) bool { return o.Tag == e.Tag && o.ID == e.ID }); {
		case e.Tag == tagMask:
		case i < 0:
			list = append(list, e)
		case e.Tag == tagGroup:
			list[i].Perm |= e.Perm
		}
	}
	slices.SortFunc(list, func(a, b posixEntry) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.ID, b.ID)) })
	data, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, list)
	return ACL{POSIX: data}
}

func (a ACL) nfs4Readers(sameGroup bool) ACL {
	list := []nfs4Entry{{nfs4Allow, 0, nfs4Read | nfs4Look | nfs4Change, "OWNER@"}}
	for _, e := range a.nfs4Entries() {
		otherGroup := e.who == "GROUP@" && !sameGroup
		switch {
		case e.mask&nfs4Execute == 0, e.who == "OWNER@":
		case e.kind == nfs4Deny && otherGroup:
			return ACL{}
		case e.kind == nfs4Deny:
			list = append(list, nfs4Entry{e.kind, e.flags & nfs4IsGroup, nfs4Read, e.who})
		case e.kind == nfs4Allow && !otherGroup:
			list = append(list, nfs4Entry{e.kind, e.flags & nfs4IsGroup, nfs4Read | nfs4Look, e.who})
		}
	}
	data := binary.BigEndian.AppendUint32(nil, uint32(len(list)))
	for _, e := range list {
		data, _ = binary.Append(data, binary.BigEndian, []uint32{e.kind, e.flags, e.mask, uint32(len(e.who))})
		data = append(append(data, e.who...), make([]byte, -len(e.who)&3)...)
	}
	return ACL{NFS4: data}
}
