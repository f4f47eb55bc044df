# rmguard: put the guarded rm and mv first on PATH. This part is plain sh.
__rmguard_links=@LINKS@
__rmguard_path=:${PATH-}:
while :; do
	case $__rmguard_path in
	*:"$__rmguard_links":*)
		__rmguard_path=${__rmguard_path%%:"$__rmguard_links":*}:${__rmguard_path#*:"$__rmguard_links":}
		;;
	*) break ;;
	esac
done
[ "$__rmguard_path" != :: ] || __rmguard_path=
export PATH="$__rmguard_links${__rmguard_path%:}"
unset __rmguard_links __rmguard_path

# Without checkhash, an open shell would find no rm at all after an uninstall.
[ -z "${BASH_VERSION-}" ] || shopt -s checkhash

case ${BASH_VERSION:+$-} in *i*)
	# Hands the command that is about to run to rm or mv, if it is one of them.
	__rmguard_export() {
		local LC_ALL=C __rest=$BASH_COMMAND __line=$BASH_COMMAND __word __empty='' __limit=@LIMIT@
		[[ ${#__line} -le $__limit ]] || return 0
		while __word=${__rest%% *} && [[ $__word != "$__rest" ]]; do
			__rest=${__rest#* }
			case ${__word#\\} in
			rm | mv | */rm | */mv) break ;;
			*=* | -* | [0-9]* | command | env | exec | ionice | nice | nohup | rmguard) ;;
			*) return 0 ;;
			esac
			__word=
		done
		case ${__word#\\} in rm | mv | */rm | */mv) ;; *) return 0 ;; esac
		if [[ ${BASH_VERSINFO[0]} -ge 4 && ${BASH_ALIASES[$__word]-} && $__line == "${BASH_ALIASES[$__word]% } "* ]]; then
			__line="$__word ${__line#"${BASH_ALIASES[$__word]% } "}"
		fi
		while [[ $__rest == *\$* ]]; do
			__rest=${__rest#*\$}
			__word=${__rest#\{}
			__word=${__word%%[!A-Za-z0-9_]*}
			[[ $__word != [A-Za-z_]* || ${!__word-} ]] || __empty+=$__word,
		done
		export RMGUARD_TYPED="$$ $__empty $__line"
	}

	# The DEBUG trap. It runs after any older one and passes on its status.
	__rmguard_debug() {
		local __status=$?
		unset RMGUARD_TYPED
		# A mark that nothing renews would make one job of all later lines.
		[[ ${RMGUARD_JOB_START-} || ${PROMPT_COMMAND[*]-} == *__rmguard_hook* ]] || unset RMGUARD_JOB
		case $BASH_COMMAND in *rm\ * | *mv\ *) __rmguard_export ;; esac
		return $__status
	}

	# Marks the next line as a job. PS0 is expanded once a line has been entered,
	# and this addition to it notes the time and prints nothing.
	__rmguard_mark() {
		export RMGUARD_JOB="$$ ${EPOCHREALTIME-$RANDOM$RANDOM}" RMGUARD_JOB_START=
		local __now='\D{%s}000000' __stamp
		# shellcheck disable=SC2016 # Expanded for each line.
		[[ ! ${EPOCHREALTIME-} ]] || __now='${EPOCHREALTIME//[^0-9]/}'
		__stamp="\${BASH_VERSION:0:(RMGUARD_JOB_START=$__now,0)}"
		if ! shopt -q promptvars; then
			[[ ! ${PS0-} ]] || PS0=${PS0//"$__stamp"/}
		elif [[ ${PS0-} != *"$__stamp"* ]]; then
			PS0=${PS0-}$__stamp
		fi
	}

	# A sourced file cannot see the DEBUG trap and would overwrite it, so the
	# trap is set at the first prompt. $1 is then what `trap -p` printed.
	__rmguard_prompt() {
		local __status=$? __older=
		unset RMGUARD_TYPED
		if [[ ! ${__rmguard_ready+x} && $1 != *__rmguard_debug* ]]; then
			__older=${1#trap -- }
			eval "__older=${__older% DEBUG}"
			[[ $__older != - ]] || __older= # as POSIX mode shows no trap
			# shellcheck disable=SC2016,SC2064 # The older trap is inserted now; $_ is read later.
			trap -- "${__older:-: \"\$_\"}"$'\n''{ __rmguard_debug "$_" && : "$_"; } 2>/dev/null' DEBUG
		fi
		__rmguard_ready=
		__rmguard_mark
		return $__status
	}

	# bash-preexec ignores a command whose output is not the terminal. The eval
	# does nothing in a child shell that inherits PROMPT_COMMAND alone.
	# shellcheck disable=SC2016,SC2034 # Expanded at each prompt.
	__rmguard_hook='__rmguard_prompt "${__rmguard_ready-$(trap -p DEBUG)}" "$_"'
	# shellcheck disable=SC2016 # Expanded at each prompt.
	__rmguard_call='{ eval "${__rmguard_hook-}" && :; } >/dev/null 2>&1'
	unset __rmguard_ready
	if [[ ${PROMPT_COMMAND[*]-} == *__rmguard_hook* ]] || ! (unset PROMPT_COMMAND) 2>/dev/null; then
		: # Already there, or read-only.
	elif [[ ${BASH_VERSINFO[0]}${BASH_VERSINFO[1]} -ge 51 ]]; then
		# An element of its own survives a later PROMPT_COMMAND=...
		eval 'PROMPT_COMMAND[0]=${PROMPT_COMMAND-}; PROMPT_COMMAND+=("$__rmguard_call")'
	else
		PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}$__rmguard_call
	fi
	unset __rmguard_call
	;;
esac
