package access

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// An nfs4Entry is one entry of an NFSv4 ACL, which is a count and then these, big-endian (RFC 7530, section 6.2.1).
type nfs4Entry struct {
	kind, flags, mask uint32
	who               string
}

const (
	nfs4Allow, nfs4Deny          = 0, 1
	nfs4InheritOnly, nfs4IsGroup = 0x8, 0x40

	nfs4Read, nfs4Write, nfs4Execute, nfs4DeleteChild = 0x1, 0x6, 0x20, 0x40
	// nfs4Look is reading a file's attributes and its ACL; nfs4Own is writing them.
	nfs4Look, nfs4Own = 0x120080, 0x40100

	nfs4Owner, nfs4Group, nfs4Everyone = "OWNER@", "GROUP@", "EVERYONE@"
)

func (e nfs4Entry) isOfMode() bool {
	return slices.Contains([]string{nfs4Owner, nfs4Group, nfs4Everyone}, e.who)
}

func (e nfs4Entry) isGroup() bool { return e.who == nfs4Group || e.flags&nfs4IsGroup != 0 }

// parseNFS4 leaves out the entries that are only for a folder's new files.
func parseNFS4(acl []byte) (entries []nfs4Entry) {
	word := binary.BigEndian.Uint32
	for rest := acl[min(4, len(acl)):]; len(rest) >= 16; {
		length := min(int(word(rest[12:])&0xffff), len(rest)-16)
		if e := (nfs4Entry{word(rest), word(rest[4:]), word(rest[8:]), string(rest[16 : 16+length])}); e.flags&nfs4InheritOnly == 0 {
			entries = append(entries, e)
		}
		rest = rest[min(len(rest), 16+(length+3)&^3):]
	}
	return entries
}

func fromNFS4(st fsys.Stat, acl []byte) (l List) {
	entries := parseNFS4(acl)
	permOf := func(subject nfs4Entry) (p Perm) {
		granted := surelyGranted(entries, subject)
		for perm, bits := range map[Perm]uint32{Read: nfs4Read, Write: nfs4Write, Search: nfs4Execute} {
			if granted&bits == bits {
				p |= perm
			}
		}
		l.Sticky = l.Sticky || (p.Has(Write) && granted&nfs4DeleteChild == 0)
		return p
	}
	l.Others = permOf(nfs4Entry{who: nfs4Everyone})
	for _, e := range entries {
		if e.who == nfs4Owner || e.who == nfs4Everyone {
			continue
		}
		entry := Entry{ID: ^uint32(0), Name: e.who, Perm: permOf(e)}
		if id, err := strconv.ParseUint(e.who, 10, 32); err == nil {
			entry.ID, entry.Name = uint32(id), ""
		} else if e.who == nfs4Group {
			entry.ID, entry.Name = st.GID, ""
		}
		if e.isGroup() {
			l.Groups = withGroup(l.Groups, entry)
		} else if !slices.Contains(l.Users, entry) {
			l.Users = append(l.Users, entry)
		}
	}
	return l
}

// surelyGranted returns what the entries give to a user or a group's members, whichever other groups they are in.
func surelyGranted(entries []nfs4Entry, subject nfs4Entry) (granted uint32) {
	var denied uint32
	for _, e := range entries {
		applies := e.who == nfs4Everyone || (e.who == subject.who && e.isGroup() == subject.isGroup())
		mayApply := applies || (e.isGroup() && subject.who != nfs4Everyone)
		if e.kind == nfs4Allow && applies {
			granted |= e.mask &^ denied
		} else if e.kind == nfs4Deny && mayApply {
			denied |= e.mask
		}
	}
	return granted
}

func encodeNFS4(l List, owner, owningGroup Perm, isDir bool) []byte {
	mask := func(p Perm) (mask uint32) {
		for perm, bits := range map[Perm]uint32{Read: nfs4Read, Write: nfs4Write, Search: nfs4Execute} {
			if p.Has(perm) {
				mask |= bits
			}
		}
		if isDir && p.Has(Write) {
			mask |= nfs4DeleteChild
		}
		return mask
	}
	entries := []nfs4Entry{{nfs4Allow, 0, mask(owner) | nfs4Look | nfs4Own, nfs4Owner}}
	// The first entry that speaks of a permission decides, so each is denied what the later ones would add.
	add := func(named []Entry, flags uint32, later Perm) {
		var denials []nfs4Entry
		for _, e := range named {
			who := cmp.Or(e.Name, strconv.FormatUint(uint64(e.ID), 10))
			entries = append(entries, nfs4Entry{nfs4Allow, flags, mask(e.Perm) | nfs4Look, who})
			if extra := later &^ e.Perm; extra != 0 {
				denials = append(denials, nfs4Entry{nfs4Deny, flags, mask(extra), who})
			}
		}
		entries = append(entries, denials...)
	}
	groups := append([]Entry{{Name: nfs4Group, Perm: owningGroup}}, l.Groups...)
	add(l.Users, 0, List{Groups: groups, Others: l.Others}.Most())
	add(groups, nfs4IsGroup, l.Others)
	entries = append(entries, nfs4Entry{nfs4Allow, 0, mask(l.Others) | nfs4Look, nfs4Everyone})
	data := binary.BigEndian.AppendUint32(nil, uint32(len(entries)))
	for _, e := range entries {
		data, _ = binary.Append(data, binary.BigEndian, []uint32{e.kind, e.flags, e.mask, uint32(len(e.who))})
		data = append(append(data, e.who...), make([]byte, -len(e.who)&3)...)
	}
	return data
}

// resolve returns the entry's id. It looks a name up without its domain.
func (e Entry) resolve(lookup func(name string) (uint32, bool)) (id uint32, known bool) {
	if e.Name == "" {
		return e.ID, true
	}
	name, _, _ := strings.Cut(e.Name, "@")
	return lookup(name)
}

func lookupUser(name string) (uint32, bool) {
	u, known := account.Lookup(name)
	return u.UID, known
}
