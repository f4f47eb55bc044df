# This text is evaluated as one line, so it has no blocks, and Script drops
# these comments. `set -f` drops repeats, if they are quoted alike.
set __rmguard_new = ( @LINKS@ $path:q );
set -f __rmguard_new = ( $__rmguard_new:q );
set path = ( $__rmguard_new:q );
# postcmd runs before each line, with its words in !#. Without :q they would be
# expanded. Any error here would abort the line and remove the alias.
set __rmguard_new = 'unsetenv RMGUARD_TYPED RMGUARD_JOB_START; set __rmguard_past = (); set __rmguard = ( \!#:q );';
# The line's mark. A loop's lines share it, since postcmd does not run for them.
# The date tells this shell from one that it has replaced by exec.
set __rmguard_old = 0;
if ( $?prompt && -x /bin/date ) set __rmguard_old = "`/bin/date +%s%N`";
set __rmguard_new = ( $__rmguard_new:q 'if ( $?__rmguard_line == 0 ) set __rmguard_line = 0; @ __rmguard_line++; setenv RMGUARD_JOB "$$ '$__rmguard_old'.$__rmguard_line";' );
# Under `alias rm 'rm -i'` tcsh blanks the name in !#, and only the history has
# it. !-0 would spare the process, but is an error while the history is empty.
# Each use of !# makes `history` print one entry fewer, so several are asked for.
set __rmguard_new = ( $__rmguard_new:q 'if ( "; $__rmguard:q" =~ *[\;\&\|\(]\ \ -{[fiIv],-interactive,-one-file,-preserve-root,-verbose}* ) set __rmguard_past = ( "`history -h 9`" );' );
set __rmguard_new = ( $__rmguard_new:q 'if ( $#__rmguard_past ) set __rmguard = ( $__rmguard_past[$#__rmguard_past]:q );' );
set __rmguard_new = ( $__rmguard_new:q 'if ( $%__rmguard <= @LIMIT@ && "; $__rmguard:q" =~ *[\;\&\|\(]\ {,nice\ ,nohup\ ,time\ ,rmguard\ }{,[^0-9A-Za-z]}{rm,mv}\ * )' );
set __rmguard_new = ( $__rmguard_new:q 'setenv RMGUARD_TYPED "$$  $__rmguard:q";' );
# tcsh has no clock of its own.
set __rmguard_new = ( $__rmguard_new:q 'if ( ( $?RMGUARD_TYPED || "$__rmguard:q" =~ {foreach,while}\ * ) && -x /bin/date ) setenv RMGUARD_JOB_START "`/bin/date +%s%6N`";' );
set __rmguard_new = ( $__rmguard_new:q 'unset __rmguard __rmguard_past' );
set __rmguard_old = ();
if ( $?prompt ) set __rmguard_old = ( "`alias postcmd`" );
if ( $#__rmguard_old ) set __rmguard_new = ( $__rmguard_old:q ';' $__rmguard_new:q );
if ( $?prompt && "$__rmguard_old:q" !~ *RMGUARD_TYPED* ) alias postcmd $__rmguard_new:q;
# Should postcmd be replaced, its last mark would make one job of all later lines.
set __rmguard_old = ();
set __rmguard_new = 'unsetenv RMGUARD_JOB';
if ( $?prompt ) set __rmguard_old = ( "`alias periodic`" );
if ( $#__rmguard_old ) set __rmguard_new = ( $__rmguard_old:q ';' $__rmguard_new:q );
if ( $?prompt && "$__rmguard_old:q" !~ *RMGUARD_JOB* ) alias periodic $__rmguard_new:q;
unset __rmguard_new __rmguard_old;
