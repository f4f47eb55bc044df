# This text is evaluated as one line, so it has no blocks, and Script drops
# these comments. `set -f` drops repeats, if they are quoted alike.
set __rmguard_new = ( @LINKS@ $path:q );
set -f __rmguard_new = ( $__rmguard_new:q );
set path = ( $__rmguard_new:q );
# postcmd runs before each line, with its words in !#. Without :q they would be
# expanded. Any error here would abort the line and remove the alias.
set __rmguard_new = 'unsetenv RMGUARD_TYPED; set __rmguard_past = (); set __rmguard = ( \!#:q );';
# Under `alias rm 'rm -i'` tcsh blanks the name in !#, and only the history has
# it. !-0 would spare the process, but is an error while the history is empty.
# Each use of !# makes `history` print one entry fewer, so several are asked for.
set __rmguard_new = ( $__rmguard_new:q 'if ( "; $__rmguard:q" =~ *[\;\&\|\(]\ \ -{[fiIv],-interactive,-one-file,-preserve-root,-verbose}* ) set __rmguard_past = ( "`history -h 9`" );' );
set __rmguard_new = ( $__rmguard_new:q 'if ( $#__rmguard_past ) set __rmguard = ( $__rmguard_past[$#__rmguard_past]:q );' );
set __rmguard_new = ( $__rmguard_new:q 'if ( $%__rmguard <= @LIMIT@ && "; $__rmguard:q" =~ *[\;\&\|\(]\ {,nice\ ,nohup\ ,time\ ,rmguard\ }{,[^0-9A-Za-z]}{rm,mv}\ * )' );
set __rmguard_new = ( $__rmguard_new:q 'setenv RMGUARD_TYPED "$$  $__rmguard:q"; unset __rmguard __rmguard_past' );
set __rmguard_old = ();
if ( $?prompt ) set __rmguard_old = ( "`alias postcmd`" );
if ( $#__rmguard_old ) set __rmguard_new = ( $__rmguard_old:q ';' $__rmguard_new:q );
if ( $?prompt && "$__rmguard_old:q" !~ *RMGUARD_TYPED* ) alias postcmd $__rmguard_new:q;
unset __rmguard_new __rmguard_old;
