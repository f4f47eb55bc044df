package account_test

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/rmguard/rmguard/internal/sys/account"
)

func TestTheEnvironmentDoesNotNameTheUser(t *testing.T) {
	t.Setenv("USER", "somebody-else")
	t.Setenv("LOGNAME", "somebody-else")
	if me := account.Self().User(); me.Name == "somebody-else" || int(me.UID) != os.Getuid() {
		t.Errorf("%+v", me)
	}
	if u, known := account.ByID(3999999); known || u.Name != "3999999" || len(account.Self().GroupIDs(u)) > 0 {
		t.Errorf("an unknown id became %+v", u)
	}
}

func TestNamesAndNumbers(t *testing.T) {
	if u, ok := account.Lookup("root"); !ok || u.UID != 0 || account.UserName(0) != "root" {
		t.Errorf("root is %+v", u)
	}
	for _, name := range []string{"", "roo", "-s", "no such user"} {
		if u, ok := account.Lookup(name); ok {
			t.Errorf("%q is %+v", name, u)
		}
	}
	gid := uint32(os.Getgid())
	if got, ok := account.LookupGroup(account.GroupName(gid)); !ok || got != gid {
		t.Errorf("group %d came back as %d", gid, got)
	}
	if groups := account.Self().GroupNames(account.Self().User()); !slices.Contains(groups, strconv.Itoa(os.Getgid())) {
		t.Errorf("groups are %q", groups)
	}
}

func TestLocalHome(t *testing.T) {
	root, _ := account.Lookup("root")
	if byName, byID := account.LocalHome("root"), account.LocalHomeByID(0); root.Home == "" || byName != root.Home || byID != root.Home {
		t.Errorf("root's home is %q by name, %q by id and %q in its account", byName, byID, root.Home)
	}
	if home := account.LocalHome("roo") + account.LocalHome("0") + account.LocalHomeByID(3999999); home != "" {
		t.Errorf("nobody's home is %q", home)
	}
}
