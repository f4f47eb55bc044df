package job

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// tick is the unit of times in /proc, whatever the kernel's own rate.
const tick = 10 * time.Millisecond

func readProcess(pid int) (p process, found bool) {
	line := fsys.ReadSystemFile(fsys.ProcDir(pid) + "/stat")
	// The program's name comes second, in brackets, and may hold anything.
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	const parent, group, session, startTime = 1, 2, 3, 19
	if len(fields) <= startTime {
		return p, false
	}
	number := func(text string) int {
		n, _ := strconv.Atoi(text)
		return n
	}
	own, _, _ := strings.Cut(line, " ")
	p = process{pid: number(own), parent: number(fields[parent]), group: number(fields[group]), session: number(fields[session]), birth: fields[startTime]}
	var uptime unix.Timespec
	now := time.Now().Round(0)
	ticks, err := strconv.ParseInt(p.birth, 10, 64)
	if err != nil || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return p, false
	}
	p.started = now.Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano()))
	return p, true
}

// initialEnvironment returns the variables with which a process was started, each ended by NUL.
func initialEnvironment(pid int) string {
	return fsys.ReadSystemFile(fsys.ProcDir(pid) + "/environ")
}

// BootID differs between machines, and between two starts of one.
func BootID() string { return bootID() }

var bootID = sync.OnceValue(func() string { return fsys.ReadSystemFile("/proc/sys/kernel/random/boot_id") })

// fileClockLag is how far the clock that dates files can be behind the real one. It is set at each step
// of the kernel's timer, and then only to the last whole step.
func fileClockLag() time.Duration {
	var step unix.Timespec
	if unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &step) != nil {
		return 2 * tick
	}
	return 2 * time.Duration(step.Nano())
}
