# rmguard: put the guarded rm and mv first on PATH.
begin
    set -l links @LINKS@
    while set -l index (contains -i -- $links $PATH)
        set -e PATH[$index]
    end
    set -gx PATH $links $PATH
end

if status is-interactive
    # Marks the line as a job. Then hands over its rm and mv commands, and nothing else of it.
    function __rmguard_preexec --on-event fish_preexec
        set -e RMGUARD_TYPED
        set -gx RMGUARD_JOB "$fish_pid "(random 1 999999999999)
        set -gx RMGUARD_JOB_START
        string match -qr -- '(rm|mv)\s' "$argv"; and test (string length -- "$argv") -le @LIMIT@; or return 0
        set -l __found
        set -l __lead '^\s*(?:(?:\S+=\S*|-\S*|\d+|and|begin|command|else|env|exec|if|ionice|nice|nohup|not|or|rmguard|time)\s+)*'
        for __part in (string match -ar -- '(?:"(?:\\\\.|[^"\\\\])*"|\'(?:\\\\.|[^\'\\\\])*\'|\([^()]*\)|\\\\.|[^;&|\n])+' "$argv")
            set -a __found (string replace -rf -- $__lead'((?:\S*/)?(?:rm|mv)\s)' '$1' $__part)
        end
        set -q __found[1]; or return 0
        # fish has no clock of its own.
        set RMGUARD_JOB_START (command -q date; and command date +%s%6N)
        set -l __empty
        for __name in (string match -ar -- '(?<=\$)[A-Za-z_]\w*' $__found)
            # The line may set the variable before it gets to use it.
            string match -qr -- '(?<![$\w])'$__name'\b' "$argv"; or test -n "$$__name"; or set __empty "$__empty$__name,"
        end
        set -gx RMGUARD_TYPED "$fish_pid $__empty "(string join \n -- $__found | string collect)
    end

    function __rmguard_postexec --on-event fish_postexec
        set -e RMGUARD_TYPED
        set -e RMGUARD_JOB
        set -e RMGUARD_JOB_START
        return 0
    end
end
