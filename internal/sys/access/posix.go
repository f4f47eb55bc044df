package access

import (
	"encoding/binary"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A posixEntry is one entry of a POSIX ACL, which is a version number and then these, little-endian.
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

func fromPOSIX(st fsys.Stat, acl []byte) List {
	entries := make([]posixEntry, max(0, len(acl)-4)/8)
	_, _ = binary.Decode(acl[min(4, len(acl)):], binary.LittleEndian, entries)
	mask := Perm(st.Mode>>3) & All
	l := List{Others: Perm(st.Mode) & All}
	for _, e := range entries {
		switch entry := (Entry{ID: e.ID, Perm: Perm(e.Perm) & mask}); e.Tag {
		case tagUser:
			l.Users = append(l.Users, entry)
		case tagOwningGroup:
			l.Groups = withGroup(l.Groups, Entry{ID: st.GID, Perm: entry.Perm})
		case tagGroup:
			l.Groups = withGroup(l.Groups, entry)
		}
	}
	return l
}

func encodePOSIX(l List, owner, owningGroup Perm) []byte {
	const nobody = ^uint32(0)
	entries := []posixEntry{{tagOwner, uint16(owner), nobody}}
	add := func(tag uint16, named []Entry) {
		for _, e := range slices.SortedFunc(slices.Values(named), byID) {
			entries = append(entries, posixEntry{tag, uint16(e.Perm), e.ID})
		}
	}
	add(tagUser, l.Users)
	entries = append(entries, posixEntry{tagOwningGroup, uint16(owningGroup), nobody})
	add(tagGroup, l.Groups)
	// Linux skips an ACL whose mask is empty, and so would give Others to those who are denied it.
	entries = append(entries, posixEntry{tagMask, uint16(l.Most() | owningGroup), nobody}, posixEntry{tagOthers, uint16(l.Others), nobody})
	data, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, entries)
	return data
}
