//go:build nfsguest

package nfstest_test

import (
	"fmt"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// The client looks, the server then changes something behind its back, and the client's command must lose nothing.
func TestAStaleNameMakesNothingFree(t *testing.T) {
	for name, c := range map[string]struct{ look, meanwhile, command string }{
		"a published folder":      {"ls tmp/v1", "mv tmp/v1 pub", "rm -rf tmp/v1"},
		"a file deep in it":       {"ls tmp/v1/deep/er", "mv tmp/v1 pub", "rm -f tmp/v1/deep/er/a.exr"},
		"a link in its place":     {"ls tmp/v1", "mv tmp/v1 pub; ln -s ../pub/v1 tmp/v1", "rm tmp/v1/a.exr"},
		"scratch itself":          {"ls tmp/v1", "mv tmp pub/final", "rm -rf tmp/v1/"},
		"a shell in it":           {"cd tmp/v1; ls", "mv tmp/v1 pub", "rm -f *"},
		"a shell deep in it":      {"cd tmp/v1/deep/er; ls", "mv tmp/v1 pub", "rm -f a.exr; rm -f a.exr; rm -rf ../er"},
		"a move out of it":        {"ls tmp/v1", "mv tmp/v1 pub", "mv tmp/v1/a.exr tmp/; mv tmp/v1 $HOME"},
		"a move into it":          {"ls tmp/v1", "mv tmp/v1 pub", "mv tmp/f tmp/v1/a.exr"},
		"a name that was vacant":  {"ls pub/x", "echo theirs > pub/x", "mv tmp/f pub/x"},
		"one in the folder named": {"ls pub/f", "echo theirs > pub/f", "mv tmp/f pub"},
		"a folder from outside":   {"mkdir -p $TOP/in/a; touch $TOP/in/a/f", "mv ../../in pub", "rm -rf $TOP/in/a"},
		"a tree that is new":      {"mkdir $TOP/job; ls $TOP/job/final", "mkdir -m 777 ../../job/final", "rm -rf $TOP/job"},
	} {
		t.Run(name, func(t *testing.T) {
			onEachVersion(t, "scratch: tmp}\n  - {path: $TOP/*/final, scratch: tmp", func(t *testing.T, s *share) {
				wantNothingLost(t, s, s.a, c.look, c.meanwhile, c.command)
			})
		})
	}
}

func wantNothingLost(t *testing.T, s *share, client *testenv.Env, look, meanwhile, command string) {
	p := client.Start("sh", "-c", look+"; echo looked; read go; setsid sh -c '"+command+"' </dev/null")
	p.Expect("looked")
	s.server.Sh(meanwhile).Want(t, 0)
	before := testenv.Snapshot(t, "/srv/export/"+s.name)
	p.Send("\r")
	p.Wait()
	testenv.WantTree(t, "/srv/export/"+s.name, before)
}

func TestAShareWithoutCloseToOpen(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		client := s.client(t, s.a, s.mountAgain(t, "127.0.0.1:/srv/export", "nocto,actimeo=600"), "scratch: tmp")
		sh(client, "ls -lR tmp").Want(t, 0)
		s.server.Sh("mv tmp/v1/deep pub").Want(t, 0)
		wantSilent(t, sh(client, "rm -r tmp"))
		s.server.Sh("cat pub/deep/er/a.exr; test ! -e tmp").Want(t, 0)
	})
}

func TestAMovedWorkingDirectoryStopsOnlyWhatDependsOnIt(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		sh(s.a, `cd tmp/v1; ls; /bin/mv /srv/export/`+s.name+`/show/ts2/tmp/v1 /srv/export/`+s.name+`/show/ts2/pub
if rm a.exr; then exit 9; fi
mkdir ~/own; rm -r ~/own $TOP/show/ts2/tmp/f`).Want(t, 0, "another machine has moved", "Nothing was touched")
		s.server.Sh("test -e pub/v1/a.exr; test ! -e tmp/f").Want(t, 0)
	})
}

func TestAnotherNameOfTheServerIsGuardedToo(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		named := s.client(t, s.a, s.mountAgain(t, "filer:/srv/export", "rw"), "scratch: tmp")
		whole, part := s.mountAgain(t, "filer.lan:/srv/export", "rw"), s.mountAgain(t, "localhost:/srv/export/"+s.name+"/show/ts2", "rw")
		for _, path := range []string{whole + "/" + s.name + "/show/ts2/rig.ma", whole + "/" + s.name, part + "/pub"} {
			named.Run("rm", "-rf", path).Want(t, 1, "no terminal")
		}
		wantSilent(t, named.Run("rm", "-r", part+"/tmp"))
	})
}

// With nothing refreshed, each of these makes 2 calls, or as many as it says.
func TestAFreeRmCostsFewCalls(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		sh(s.a, "mkdir -p shots/010/comp/tmp $TOP/free").Want(t, 0)
		for _, c := range []struct {
			options, dir string
			most         int
		}{
			{"-f", "tmp", 2 + 3}, {"-rf", "tmp", 2 + 3}, {"-f", "tmp/v1/deep", 2 + 3}, {"-rf", "shots/010/comp/tmp", 2 + 3},
			{"-f", "../../free", 2 + 3}, {"-rf", "../../free", 2 + 3}, {"-f", s.a.Home, 0}, {"-rf", s.a.Home, 0},
		} {
			sh(s.a, "cd "+c.dir+"; touch 0 1 2 3").Want(t, 0)
			fewest := 1000
			for i := range 4 {
				before := countCalls(t).total()
				wantSilent(t, s.a.Run("rm", c.options, fmt.Sprint(c.dir, "/", i)))
				fewest = min(fewest, countCalls(t).total()-before)
			}
			if t.Logf("rm %s in %s: %d calls", c.options, c.dir, fewest); fewest > c.most {
				t.Errorf("want at most %d", c.most)
			}
		}
	})
}

// The real rm learns of the change only when it has removed the first operand.
func TestALinkThatNowLeadsIntoATreeMakesNothingFree(t *testing.T) {
	for name, look := range map[string]string{
		"a link to scratch":      "mkdir -p shots/tmp; touch shots/tmp/a.exr; ln -s ../shots/tmp tmp/cur",
		"a link to a local disk": "touch ~/a.exr; ln -s ~ tmp/cur",
		"a name that was vacant": "true",
	} {
		t.Run(name, func(t *testing.T) {
			onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
				s.server.Sh("echo frame > pub/a.exr").Want(t, 0)
				wantNothingLost(t, s, s.a, look+"; ln -s $PWD/tmp/cur ~/via; ls -l tmp/f tmp/cur/", "ln -sfn ../pub tmp/cur", "rm -f tmp/f ~/via/a.exr")
			})
		})
	}
}

func TestAShellUnderAClosedFolderFreesNothing(t *testing.T) {
	onEachVersion(t, "scratch: tmp", func(t *testing.T, s *share) {
		wantNothingLost(t, s, s.a, "cd tmp/v1; ls", "mv tmp/v1 pub; chown bob tmp; chmod 700 tmp", "rm -f *; mv a.exr ~")
	})
}
