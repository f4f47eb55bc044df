// Package job tells which commands belong together: those of one typed line, or of one run of a script.
//
// The shell hooks mark each typed line in the environment. Without a mark, or with one that has been
// inherited from another shell or line, the job is the process group.
package job

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
)

const (
	// markVariable holds the shell's pid, a space, and any text that differs for each of its lines.
	markVariable = "RMGUARD_JOB"
	// startVariable holds when the line was entered, in microseconds since 1970, if the shell can tell.
	startVariable = "RMGUARD_JOB_START"
	// maxAncestors ends the climb through a process table that changes meanwhile.
	maxAncestors = 256
)

// A Job is what a command is a part of.
type Job struct {
	// ID is the same for all the job's commands, and differs for every other job on any host.
	ID string
	// Start is a moment before the job can have created any file. It is zero if that is unknown.
	Start time.Time
}

// A process is one row of the system's process table.
type process struct {
	pid, parent, group, session int
	// birth tells it from other processes that have had its pid. It never changes, as started may.
	birth   string
	started time.Time
}

// Of returns the caller's job.
func Of(c *account.Caller) Job {
	members, outside := climbGroup(c.PID)
	if len(members) == 0 {
		group, _ := unix.Getpgid(c.PID)
		session, _ := unix.Getsid(c.PID)
		return Job{ID: newID(c, "group", strconv.Itoa(group), strconv.Itoa(session))}
	}
	top := members[len(members)-1]
	shell, marked := markingShell(c, append(slices.Clone(members[1:]), outside))
	if !marked {
		return Job{ID: groupID(c, top), Start: top.started.Add(-fileClockLag())}
	}
	start := top.started
	if top.group == shell.group {
		// The shell has made no group for the command, so only its own child is known to belong to the line.
		start = members[slices.IndexFunc(members, func(p process) bool { return p.parent == shell.pid })].started
	}
	if micros, err := strconv.ParseInt(c.Getenv(startVariable), 10, 64); err == nil {
		if entered := time.UnixMicro(micros); entered.After(shell.started) {
			start = entered
		}
	}
	return Job{ID: newID(c, "line", shell.birth, c.Getenv(markVariable), c.Getenv(startVariable)), Start: start.Add(-fileClockLag())}
}

// climbGroup returns a process and its ancestors for as long as they are in its group, and the first that is not.
func climbGroup(pid int) (members []process, outside process) {
	p, found := readProcess(pid)
	for found && len(members) < maxAncestors {
		if len(members) > 0 && p.group != members[0].group {
			return members, p
		}
		members = append(members, p)
		p, found = readProcess(p.parent)
	}
	return members, process{}
}

// markingShell returns the shell that has marked the caller's line, if it is one of the candidates.
// Another shell in between, such as a plain sh or one in a new terminal, passes on the mark of the line
// that started it, and so does a shell that has replaced the marking one by exec.
func markingShell(c *account.Caller, candidates []process) (process, bool) {
	mark := c.Getenv(markVariable)
	first, _, _ := strings.Cut(mark, " ")
	pid, _ := strconv.Atoi(first)
	i := slices.IndexFunc(candidates, func(p process) bool { return p.pid == pid })
	if pid <= 0 || i < 0 || strings.Contains("\x00"+initialEnvironment(pid), "\x00"+markVariable+"="+mark+"\x00") {
		return process{}, false
	}
	return candidates[i], true
}

// groupID names the process group of which top is the caller's outermost ancestor.
func groupID(c *account.Caller, top process) string {
	if top.pid == top.group {
		return newID(c, "group", strconv.Itoa(top.group), top.birth)
	}
	// The leader of a pipeline may end before the others, so the session stands in for it.
	leader, _ := readProcess(top.session)
	return newID(c, "pipeline", strconv.Itoa(top.group), leader.birth)
}

func newID(c *account.Caller, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(append(parts, c.Host, BootID()), "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}
