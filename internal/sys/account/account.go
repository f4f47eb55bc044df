// Package account answers who a user or group id is.
//
// Ids are the truth, and the environment is never believed about them. Without
// cgo, os/user sees only local files and then trusts $USER, so accounts from a
// directory service are asked for through the system's own tools.
package account

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rmguard/rmguard/internal/sys/fsys"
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

// LocalHome returns the home that /etc/passwd gives to the user with this name, or "".
// It asks no directory service, which is too slow for every rm.
func LocalHome(name string) string { return localHome(nameField, name) }

// LocalHomeByID is LocalHome for a user's id.
func LocalHomeByID(uid uint32) string { return localHome(idField, number(uid)) }

func localHome(field int, key string) string {
	u, _ := parseUser(query{"passwd", field, key}.inLocalFile())
	return u.Home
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

// Positions in a line of passwd or group.
const (
	nameField = 0
	idField   = 2
)

// lookupTimeout bounds the wait for a directory service that is down.
const lookupTimeout = 3 * time.Second

type query struct {
	database string
	field    int
	key      string
}

var answers sync.Map // query -> func() []string

// remember looks q up once, however many goroutines ask.
func (q query) remember(lookUp func() []string) []string {
	answer, _ := answers.LoadOrStore(q, sync.OnceValue(lookUp))
	return answer.(func() []string)()
}

// find returns the fields of the entry whose field equals key, or nil.
func find(database string, field int, key string) []string {
	q := query{database, field, key}
	return q.remember(q.run)
}

// loginGroups returns the ids of a user's groups.
func loginGroups(name string) []string {
	return query{database: "id", key: name}.remember(func() []string { return strings.Fields(runTool("id", "-G", "--", name)) })
}

func (q query) run() []string {
	if q.key == "" || q.key[0] == '-' {
		return nil
	}
	if fields := q.inLocalFile(); fields != nil {
		return fields
	}
	if runtime.GOOS == "darwin" {
		return q.match(q.directoryService())
	}
	return q.match(runTool("getent", q.database, q.key))
}

func (q query) inLocalFile() []string { return q.match(fsys.ReadSystemFile("/etc/" + q.database)) }

func (q query) match(lines string) []string {
	for line := range strings.Lines(lines) {
		if !strings.Contains(line, q.key) {
			continue
		}
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > idField && fields[q.field] == q.key {
			return fields
		}
	}
	return nil
}

// directoryService asks macOS, which has no getent, and answers in getent's form.
func (q query) directoryService() string {
	category, id := "user", "uid"
	if q.database == "group" {
		category, id = "group", "gid"
	}
	by := id
	if q.field == nameField {
		by = "name"
	}
	values := map[string]string{}
	for line := range strings.Lines(runTool("dscacheutil", "-q", category, "-a", by, q.key)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		values[key] = value
	}
	return strings.Join([]string{values["name"], "", values[id], values["gid"], "", values["dir"]}, ":")
}

// runTool runs a system tool, never one from the caller's PATH, and returns its output.
func runTool(tool string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	for _, dir := range []string{"/usr/bin/", "/bin/", "/run/current-system/sw/bin/"} {
		if _, err := os.Stat(dir + tool); err == nil {
			cmd := exec.CommandContext(ctx, dir+tool, args...)
			cmd.Env = []string{"LC_ALL=C"}
			out, _ := cmd.Output()
			return string(out)
		}
	}
	return ""
}
