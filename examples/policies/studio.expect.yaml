# What studio.yaml must mean. Run it in CI with:
#   rmguard policy test studio.expect.yaml
version: 1
policy: studio.yaml
expect:
  - {path: /show/ts2/shots/s010/tmp, verdict: free}
  - {path: /show/ts2/shots/s010/playblast/take1.mov, verdict: free}
  - {path: /showreel, verdict: free}

  - {path: /show/ts2/shots/s010, user: artist, verdict: guarded, asks: confirm}
  - {path: /show/ts2/shots/s010/frames, user: farm, verdict: guarded, asks: nothing}

  # Harmless work, on the person's own files.
  - {path: /show/ts2/shots/s010/cache, user: artist, verdict: guarded, asks: nothing}
  - {path: /show/ts2/chars/hero/a.ma, to: /show/ts2/chars/hero/b.ma, user: artist, groups: [artists], verdict: guarded, asks: nothing}
  - {path: /show/ts2/tools/conftest.c, temporary: true, user: artist, verdict: guarded, asks: nothing}
  - {path: /show/ts2/shots/s010/a.ma, to: /show/ts2/tmp/a.ma, user: artist, verdict: guarded, asks: confirm}

  # The accident: rm -r -f * at the top of a show.
  - {path: /show/ts2/*, user: artist, groups: [artists], verdict: denied}
  - {path: /show/ts2/chars/hero, user: farm, groups: [], verdict: denied}
  - {path: /show/ts2/chars/hero, user: supervisor, groups: [supervisors], verdict: guarded, asks: password}

  - {path: /archive/ts1, verdict: guarded, asks: approval}
  - {path: /deliveries/ts1/final/reel1.mov, user: root, verdict: denied}

  - {path: /users/artist/notes.txt, verdict: free}
  - {path: /users/artist/*, verdict: guarded}
