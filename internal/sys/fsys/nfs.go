package fsys

import (
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Refresh makes an NFS client ask the server about the folder dir. The client otherwise
// trusts the names that it has seen there, present or absent, for up to a minute.
func Refresh(dir string) {
	_ = At(dir, func(fd int, rest string) error {
		RefreshAt(fd, rest)
		return nil
	})
}

// IsGone reports whether err says that a file is not there, or that another NFS client has removed one that this client remembers.
func IsGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESTALE) }

// FreshNames lists an open folder as the server has it. A client asks when it opens a folder by its name, but not by ".".
func FreshNames(fd int) ([]string, error) {
	RefreshAt(fd, ".")
	return NamesAt(fd, ".")
}

// reopen refreshes a folder by opening it, at which a client asks the server unless it is mounted with nocto.
func reopen(fd int, name string) {
	dir, _ := OpenDirAt(fd, name)
	Close(dir)
}

// LeadsTo reports whether the folder that typed names has the physical path, by looking both up.
// The kernel goes on reporting the old path of a folder that another NFS client has moved.
func LeadsTo(typed, physical string) (bool, error) {
	var inodes [2]uint64
	for i, path := range []string{typed, physical} {
		fd, err := OpenPath(path)
		if err != nil {
			return false, err
		}
		defer Close(fd)
		if found, err := PathOf(fd); err != nil || found != physical {
			return false, err
		}
		st, err := cachedStat(fd)
		if err != nil {
			return false, err
		}
		inodes[i] = st.Ino
	}
	return inodes[0] == inodes[1], nil
}

// nfsDevices remembers the answers of onNFS, each of which costs a call to the server.
var nfsDevices sync.Map

func onNFS(fd int) bool {
	st, err := cachedStat(fd)
	if err != nil {
		return false
	}
	answer, known := nfsDevices.Load(st.Dev)
	if !known {
		answer = statfsIsNFS(fd)
		nfsDevices.Store(st.Dev, answer)
	}
	return answer == true
}

// ReadFresh reads up to limit bytes of f, on NFS from the server itself. Taking a lock does not drop
// the cache of a file that the server has delegated, although another mount on this host may have written it.
func ReadFresh(f *os.File, limit int64) ([]byte, error) {
	if fd := int(f.Fd()); onNFS(fd) {
		defer bypassCache(fd)()
	}
	return io.ReadAll(io.LimitReader(f, limit))
}

const (
	// turnPrefix starts the name of the link that stands for a turn. The prefix hides it as a kept file is hidden.
	turnPrefix = ".rmguard-kept-turn-"
	// turnTimeout is how long one holder may keep a turn before it is taken to have died.
	turnTimeout = 10 * time.Second
)

var turnHolder = sync.OnceValue(func() string { return strconv.FormatUint(rand.Uint64(), 36) })

// TakeTurn keeps rmguard on every NFS client from giving path to another file until done is
// called, and refreshes its folder. Elsewhere than on NFS it does nothing, and nfs is false.
//
// The lock is a link beside path, because a server makes a link for only one of two callers,
// while flock on a folder holds within one host.
func TakeTurn(fd int, path string) (done func(), nfs bool) {
	folder, name := Split(path)
	dir, err := OpenAt(fd, folder, searchOnly|unix.O_DIRECTORY, 0)
	if err != nil || !onNFS(dir) {
		Close(dir)
		return func() {}, false
	}
	link := turnPrefix + strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(name))), 36)
	made := awaitTurn(dir, link)
	RefreshAt(dir, ".")
	return func() {
		if made {
			_ = Unlink(dir, link)
		}
		Close(dir)
	}, true
}

// awaitTurn reports whether it made the link. It does not if this process has the
// turn already, or if the folder takes no link, as on a full share.
func awaitTurn(dir int, link string) (made bool) {
	var holder string
	since, buf := time.Now(), make([]byte, 64)
	for pause := 4 * time.Millisecond; ; pause = min(2*pause, 128*time.Millisecond) {
		err := unix.Symlinkat(turnHolder(), dir, link)
		if !errors.Is(err, unix.EEXIST) {
			return err == nil
		}
		RefreshAt(dir, ".")
		n, _ := unix.Readlinkat(dir, link, buf)
		switch now := string(buf[:max(n, 0)]); {
		case now == turnHolder():
			return false
		case now != holder:
			holder, since = now, time.Now()
		case time.Since(since) > turnTimeout:
			if Unlink(dir, link) != nil {
				return false
			}
		}
		time.Sleep(rand.N(pause))
	}
}
