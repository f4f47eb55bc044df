package account

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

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

// find returns the fields of the entry whose field equals key, or nil.
func find(database string, field int, key string) []string {
	q := query{database, field, key}
	answer, _ := answers.LoadOrStore(q, sync.OnceValue(q.run))
	return answer.(func() []string)()
}

// loginGroups returns the ids of a user's groups, separated by spaces.
func loginGroups(name string) string {
	answer, _ := answers.LoadOrStore(query{database: "id", key: name}, sync.OnceValue(func() []string { return []string{ask("id", "-G", "--", name)} }))
	return answer.(func() []string)()[0]
}

func (q query) run() []string {
	if q.key == "" || q.key[0] == '-' {
		return nil
	}
	local, _ := os.ReadFile("/etc/" + q.database)
	if fields := q.match(string(local)); fields != nil {
		return fields
	}
	if runtime.GOOS == "darwin" {
		return q.match(q.directoryService())
	}
	return q.match(ask("getent", q.database, q.key))
}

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
	for line := range strings.Lines(ask("dscacheutil", "-q", category, "-a", by, q.key)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		values[key] = value
	}
	return strings.Join([]string{values["name"], "", values[id], values["gid"], "", values["dir"]}, ":")
}

// ask runs a system tool, never one from the caller's PATH, and returns its output.
func ask(tool string, args ...string) string {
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
