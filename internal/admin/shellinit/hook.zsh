# rmguard: put the guarded rm and mv first on PATH.
() {
	emulate -L zsh
	path=($1 "${(@)path:#$1}")
	export PATH
} @LINKS@

if [[ -o interactive ]]; then
	zmodload -F zsh/datetime +p:EPOCHREALTIME 2>/dev/null

	# Marks the line as a job. Then hands over its rm and mv commands, and nothing
	# else of it. $1 is the line as typed, and $3 the same with aliases expanded.
	__rmguard_preexec() {
		emulate -L zsh
		unset RMGUARD_TYPED
		local -i 10 __now=$((EPOCHREALTIME * 1000000))
		export RMGUARD_JOB="$$ $((++__rmguard_line))" RMGUARD_JOB_START=$__now
		local __line __word __name __found= __empty= __state
		for __line in "$1" "$3"; do
			[[ $__line == *(rm|mv)[[:blank:]]* && $#__line -le @LIMIT@ ]] || continue
			__state=start
			for __word in ${(z)__line}; do
				case $__state:$__word in
				*:(';'|'&'|'&!'|'&|'|'&&'|'|'|'|&'|'||'|'('|')'|'{'|'}')) __state=start ;;
				start:(|\\|*/)(rm|mv)) __state=copy __found+=$'\n'$__word ;;
				start:(*=*|-*|<->|'!'|command|do|elif|else|env|exec|if|ionice|nice|nocorrect|noglob|nohup|rmguard|then|time)) ;;
				copy:*) __found+=" $__word" ;;
				*) __state=skip ;;
				esac
			done
			[[ -z $__found ]] || break
		done
		[[ -n $__found ]] || return 0
		for __word in ${${(@s:$:)__found}[2,-1]}; do
			__name=${${__word#\{}%%[^A-Za-z0-9_]*}
			# The line may set the variable before it gets to use it.
			[[ $__name != [A-Za-z_]* || -n ${(P)__name} || " $__line " == *[^\$\{A-Za-z0-9_]${__name}[^A-Za-z0-9_]* ]] || __empty+=$__name,
		done
		export RMGUARD_TYPED="$$ $__empty ${__found#?}"
	}

	__rmguard_precmd() { unset RMGUARD_TYPED RMGUARD_JOB RMGUARD_JOB_START; }

	() {
		emulate -L zsh
		typeset -gi __rmguard_line
		typeset -ga preexec_functions precmd_functions
		preexec_functions=(${preexec_functions:#__rmguard_preexec} __rmguard_preexec)
		precmd_functions=(__rmguard_precmd ${precmd_functions:#__rmguard_precmd})
	}
fi
