// Package account answers who a user or group id is.
//
// Ids are the truth, and the environment is never believed about them. Without
// cgo, os/user sees only local files and then trusts $USER, so accounts from a
// directory service are asked for through the system's own tools.
package account

import (
	"strconv"
)

// User is an account. One that no database knows is named by its number.
type User struct {
	Name     string
	UID, GID uint32
	Home     string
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
