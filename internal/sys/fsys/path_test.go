package fsys_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// linkTree makes folders, a file and links, among them a chain in which chainN leads through N links.
func linkTree(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, errors.Join(err, os.MkdirAll(dir+"/a/b", 0o755), os.WriteFile(dir+"/a/file", nil, 0o644)))
	links := map[string]string{
		"rel": "a/b", "abs": dir + "/a/b", "slash": "a//b/", "root": "/", "dot": ".", "a/b/up": "../..", "via": "rel/../b",
		"tofile": "a/file", "fileslash": "a/file/", "dangling": "a/none", "self": "self", "ping": "pong", "pong": dir + "/ping",
		"grow": "grow/x", "chain1": "a",
	}
	for i := 1; i <= fsys.MaxLinks; i++ {
		links[fmt.Sprint("chain", i+1)] = fmt.Sprint("chain", i)
	}
	for name, target := range links {
		testenv.Must(t, os.Symlink(target, dir+"/"+name))
	}
	return dir
}

// likeKernel fails where the kernel does, and follows a link at the end of a path only with follow.
func likeKernel(follow bool) fsys.LinkReader {
	return func(path, rest string) (string, error) {
		st, err := fsys.Lstat(path)
		switch {
		case err != nil, rest == "" && !follow:
			return "", err
		case st.IsLink():
			return os.Readlink(path)
		case rest != "" && !st.IsDir():
			return "", unix.ENOTDIR
		}
		return "", nil
	}
}

func TestFollowLinksAgreesWithTheKernel(t *testing.T) {
	dir := linkTree(t)
	t.Chdir(dir)
	paths := []string{
		".", "..", "/", "/..", "//", "a/./b//", "a/b/../file", "a/file/", "a/file/..", "none/..",
		"rel", "rel/", "rel/.", "rel/..", "rel/../file", "abs", "abs/../..", "slash", "slash/up/rel", "via", "dot/dot/a",
		"root", "root/..", "root" + dir + "/rel", dir + "/abs/up", "tofile", "tofile/", "fileslash",
		"dangling", "dangling/", "dangling/..", "self", "self/", "self/..", "ping", "ping/x", "grow", "chain30/", "chain41/",
	}
	if runtime.GOOS == "linux" { // macOS stops at 32 links
		paths = append(paths, "chain40", "chain40/b", "chain40/b/up/", "chain20/../chain20/", "chain20/../chain21/")
	}
	for _, path := range paths {
		for follow, stat := range map[bool]func(string) (fsys.Stat, error){true: fsys.Follow, false: fsys.Lstat} {
			want, wantErr := stat(path)
			physical, err := fsys.FollowLinks(dir, path, likeKernel(follow))
			if !errors.Is(err, wantErr) {
				t.Errorf("%s, follow %v: got %v, and the kernel says %v", path, follow, err, wantErr)
			}
			if err != nil {
				continue
			}
			got, _ := fsys.Lstat(physical)
			folder, _ := filepath.EvalSymlinks(filepath.Dir(physical))
			if !got.Same(want) || physical != filepath.Join(folder, filepath.Base(physical)) {
				t.Errorf("%s, follow %v: %s is not its physical path", path, follow, physical)
			}
		}
	}
}

func TestFollowLinksAsksAboutEachNameInOrder(t *testing.T) {
	dir := linkTree(t)
	var asked []string
	physical, err := fsys.FollowLinks(dir, "./rel/../../dangling/x/", func(path, rest string) (string, error) {
		asked = append(asked, strings.TrimPrefix(path, dir+"/")+" "+rest)
		target, _ := os.Readlink(path)
		return target, nil
	})
	want := []string{"rel /../../dangling/x/", "a /b/../../dangling/x/", "a/b /../../dangling/x/", "dangling /x/", "a /none/x/", "a/none /x/", "a/none/x /"}
	if err != nil || physical != dir+"/a/none/x" || !slices.Equal(asked, want) {
		t.Errorf("got %s, %v after asking %q", physical, err, asked)
	}
}
