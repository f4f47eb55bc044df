package job

import (
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

func readProcess(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 {
		return process{}, false
	}
	session, _ := unix.Getsid(pid)
	started := time.Unix(info.Proc.P_starttime.Unix())
	return process{
		pid: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid), session: session,
		birth: strconv.FormatInt(started.UnixMicro(), 10), started: started,
	}, true
}

// initialEnvironment returns the arguments and the variables with which a process was started, each ended by NUL.
func initialEnvironment(pid int) string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(data)
}

// BootID differs between machines, and between two starts of one.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// fileClockLag is how far the clock that dates files can be behind the real one.
func fileClockLag() time.Duration { return 0 }
