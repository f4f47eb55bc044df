package packaging_test

import (
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestPackages(t *testing.T) {
	testenv.Need(t, "nfpm", "dpkg", "rpm", "zsh", "tcsh", "fish")
	built := builder(t)
	built.Sh(`RMGUARD_VERSION=1.2.3 "$SOURCE/packaging/build.sh" dist`).Want(t, 0)
	world := func(t *testing.T) *testenv.Env {
		e := bare(t)
		e.Setenv("DIST", built.Path("dist"))
		e.Setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
		return e
	}

	t.Run("unpacked into a scratch root, the deb guards", func(t *testing.T) {
		e := world(t)
		e.Sh(`dpkg-deb -x "$DIST"/*.deb root`).Want(t, 0)
		wantGuarded(t, e, e.Path("root/usr/libexec/rmguard/rm"), "-rf", "show")
		wantGuarded(t, e, e.Path("root/usr/libexec/rmguard/mv"), "show", "gone")
		e.Run(e.Path("root/usr/bin/rmguard"), "version").Want(t, 0, "rmguard 1.2.3 ")
		e.Sh("cd root; find . ! -type d").Want(t, 0,
			"/man1/rmguard.1.gz", "/man1/rmguard-doctor.1.gz", "/completions/rmguard\n", "/vendor-completions/_rmguard",
			"/system/rmguard-purge.timer", "/system/rmguard-verify.timer", "/doc/rmguard/docs/admins.md")
		for line := range strings.Lines(e.Sh("grep -h ^ExecStart root/usr/lib/systemd/system/*.service").Want(t, 0).Stdout) {
			if !strings.HasPrefix(line, "ExecStart=/usr/bin/rmguard ") {
				t.Errorf("a unit does not run the packaged binary: %s", line)
			}
		}
	})

	// Each installs, upgrades in place and removes, on throwaway layers over this machine's folders.
	for format, commands := range map[string]string{
		"deb": `put() { dpkg -i "$DIST"/*.deb; }; drop() { dpkg --purge rmguard; }`,
		// rpm on Debian stands in for RHEL, whose tcsh reads profile.d.
		"rpm": `put() { rpm --dbpath "$DIR/db" -U --nodeps --replacepkgs "$DIST"/*.rpm; }; drop() { rpm --dbpath "$DIR/db" -e rmguard; }
			printf 'foreach f (/etc/profile.d/*.csh)\nsource $f\nend\n' >/etc/csh.cshrc`,
	} {
		t.Run("life of the "+format, func(t *testing.T) {
			e := world(t)
			r := e.Namespace(overlays("/etc", "/usr", "/var")+everyShell+commands+`
				shared() { cat /etc/profile /etc/bash.bashrc /etc/zsh/zsh* /etc/csh.cshrc | cksum; }
				before=$(shared)
				put
				test -z "$(find /etc/systemd -name 'rmguard*')"
				cp "$RMGUARD_POLICY" /etc/rmguard/policy.yaml
				put
				every_shell upgraded
				if env -u RMGUARD_POLICY bash -lc 'rm -rf "$DIR/show"'; then exit 1; fi
				drop
				every_shell removed
				cmp "$RMGUARD_POLICY" /etc/rmguard/policy.yaml
				test "$(shared)" = "$before"
				bash -lc 'cd "$DIR" && mv show old && rm -r old'
			`).Want(t, 0, refusal)
			wantEveryShell(t, r, "upgraded", "/usr/libexec/rmguard")
			wantEveryShell(t, r, "removed", "/bin")
		})
	}
}
