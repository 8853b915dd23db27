# shellcheck shell=sh disable=SC2154
# Runs one test server for as long as lines keep arriving on standard input.
#
# goodput sends this to the far host's POSIX sh, followed by a call of `serve` and the function
# `choose`, which sets `program`, `command`, `port` and `table` for the first server installed.
# Lines that begin with "goodput-ssh:" are for goodput.
#
# An empty line is a heartbeat. "run ID WORDS" starts a job, "stop ID" ends it, and "forget ID"
# follows its end.

say() { echo "goodput-ssh: $*"; }

has() { command -v "$1" >/dev/null 2>&1; }

# Not every sleep takes fractions.
pause() { sleep 0.05 2>/dev/null || sleep 1; }

# Linux's socket tables tell without connecting, which iperf3 would take for a test.
listening() {
    grep -qsE ":$(printf %04X "$port") 0+:0000 (0A|07) " "/proc/net/$table" "/proc/net/${table}6"
}

# iperf2 waits for its clients after the first signal.
stop() {
    kill "$server" 2>/dev/null
    for _ in 1 2 3 4 5; do
        kill -0 "$server" 2>/dev/null || return
        pause
    done
    kill -9 "$server" 2>/dev/null
    wait "$server"
}

# Passes on the output of job $1, whose first line is its process id. Jobs share one pipe, so each
# piece is short enough for the pipe to keep it whole.
forward() {
    read -r job
    trap 'kill -9 "$job"' TERM
    while IFS= read -r line; do
        case $line in
        '{"event":"started"'*) say "job $1 started" && continue ;;
        '{"event":"interval"'*) continue ;;
        esac
        while [ "${#line}" -gt 400 ]; do
            printf 'goodput-ssh: job %s part %.400s|\n' "$1" "$line"
            # shellcheck disable=SC2295 # It is a pattern.
            line=${line#$piece}
        done
        printf 'goodput-ssh: job %s line %s\n' "$1" "$line"
    done
    say "job $1 ended"
}

stop_jobs() { for each in $jobs; do kill "${each#*:}"; done; }

follow() {
    jobs='' piece='?????????????????????????' LC_ALL=C
    piece=$piece$piece$piece$piece
    piece=$piece$piece$piece$piece
    set -f
    trap 'stop_jobs; exit' TERM
    while read -r verb id words; do
        kill -USR1 $$
        case $verb in
        '') say alive ;;
        run)
            # shellcheck disable=SC2016,SC2086 # The words are split here, and never evaluated.
            sh -c 'echo $$; exec "$@"' sh $words </dev/null 2>&1 | forward "$id" &
            jobs="$jobs $id:$!"
            ;;
        *)
            kept=
            for each in $jobs; do
                case $verb:$each in
                "stop:$id":*) kill "${each#*:}" ;;
                "forget:$id":*) ;;
                *) kept="$kept $each" ;;
                esac
            done
            jobs=$kept
            ;;
        esac
    done
    stop_jobs
    kill -TERM $$ || kill "$server"
}

serve() {
    timeout=$1
    PATH=$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/bin:/opt/homebrew/bin:/opt/bin
    choose || { say missing; return; }
    listening && { say busy "$port"; return; }

    idle=0 over=
    trap '' PIPE
    trap 'idle=0' USR1
    trap 'over=yes' HUP INT TERM
    $command </dev/null >/dev/null &
    server=$!
    exec 3<&0
    follow <&3 2>/dev/null &
    reader=$!

    if grep -qs . "/proc/net/$table"; then
        while [ -z "$over" ] && kill -0 "$server" 2>/dev/null && ! listening; do pause; done
    else
        sleep 1
    fi
    if kill -0 "$server" 2>/dev/null; then say ready "$program"; else say failed "$program"; fi

    # Unlike sleep itself, wait ends as soon as a signal arrives.
    while [ -z "$over" ] && [ "$idle" -lt "$timeout" ] && kill -0 "$server" 2>/dev/null; do
        sleep 1 >/dev/null 2>&1 &
        wait $! && idle=$((idle + 1))
    done
    trap '' USR1 HUP INT TERM
    kill "$reader" 2>/dev/null
    stop
}
