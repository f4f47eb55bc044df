// Package account answers who a user or group id is.
//
// Ids are the truth, and the environment is never believed about them. Without
// cgo, os/user sees only local files and then trusts $USER, so accounts from a
// directory service are asked for through the system's own tools.
package account

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// User is an account. One that no database knows is named by its number.
type User struct {
	Name     string
	UID, GID uint32
	Home     string
}

// Current returns the user that this process runs as.
func Current() User {
	u, _ := ByID(uint32(os.Getuid()))
	u.GID = uint32(os.Getgid())
	return u
}

// ByID returns the user with this id, and whether any database knows it.
func ByID(uid uint32) (User, bool) {
	if u, ok := parseUser(find("passwd", idField, number(uid))); ok {
		return u, true
	}
	return User{Name: number(uid), UID: uid, GID: uid}, false
}

// UserName returns the name of uid, or its number.
func UserName(uid uint32) string {
	u, _ := ByID(uid)
	return u.Name
}

// Lookup finds a user by name. A number stands for that id, known or not.
func Lookup(name string) (User, bool) {
	if uid, ok := parseID(name); ok {
		u, _ := ByID(uid)
		return u, true
	}
	return parseUser(find("passwd", nameField, name))
}

// GroupName returns the name of gid, or its number.
func GroupName(gid uint32) string {
	if fields := find("group", idField, number(gid)); fields != nil {
		return fields[nameField]
	}
	return number(gid)
}

// LookupGroup finds a group's id by name. A number stands for that id.
func LookupGroup(name string) (uint32, bool) {
	if fields := find("group", nameField, name); fields != nil {
		name = fields[idField]
	}
	return parseID(name)
}

// GroupIDs returns u's groups: those that this process holds if it runs as u,
// and otherwise those that u would get at login.
func GroupIDs(u User) []uint32 {
	var ids []uint32
	if u.UID == uint32(os.Getuid()) {
		held, _ := os.Getgroups()
		for _, gid := range append(held, os.Getgid()) {
			ids = append(ids, uint32(gid))
		}
	} else if _, known := ByID(u.UID); known {
		ids = append(ids, u.GID)
		for field := range strings.FieldsSeq(loginGroups(u.Name)) {
			if gid, ok := parseID(field); ok {
				ids = append(ids, gid)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// GroupNames returns the name and the number of each of u's groups.
func GroupNames(u User) []string {
	var names []string
	for _, gid := range GroupIDs(u) {
		names = append(names, GroupName(gid), number(gid))
	}
	return slices.Compact(names)
}

func parseUser(fields []string) (User, bool) {
	if len(fields) < 6 {
		return User{}, false
	}
	uid, uidOK := parseID(fields[idField])
	gid, gidOK := parseID(fields[3])
	return User{Name: fields[nameField], UID: uid, GID: gid, Home: fields[5]}, uidOK && gidOK
}

func number(id uint32) string { return strconv.FormatUint(uint64(id), 10) }

func parseID(s string) (uint32, bool) {
	id, err := strconv.ParseUint(s, 10, 32)
	return uint32(id), err == nil
}
