package fsys_test

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

func TestMkdirExactIgnoresTheUmask(t *testing.T) {
	dir, err := fsys.OpenDir(t.TempDir())
	testenv.Must(t, err)
	defer fsys.Close(dir)
	defer unix.Umask(unix.Umask(0))
	for _, umask := range []int{0o022, 0o077, 0o777} {
		for _, mode := range []uint32{0o700, 0o750, 0o777} {
			name := fmt.Sprintf("mode %o under umask %o", mode, umask)
			unix.Umask(umask)
			testenv.Must(t, fsys.MkdirExact(dir, name, mode))
			if st, err := fsys.LstatAt(dir, name); err != nil || st.Mode&0o777 != mode {
				t.Errorf("%s: got %o, %v", name, st.Mode, err)
			}
			if after := unix.Umask(umask); after != umask {
				t.Errorf("%s: the umask became %o", name, after)
			}
			if err := fsys.MkdirExact(dir, name, mode); !errors.Is(err, unix.EEXIST) {
				t.Errorf("%s, made again: %v", name, err)
			}
		}
	}
}
