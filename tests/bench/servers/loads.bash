# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2016,SC2034
# Real programs under load, as the options of `kprof record --vm`.

servers=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
PATH=$PATH:/usr/sbin

# quietly COMMAND...: shows its messages only if it fails.
quietly() {
	"$@" 2>log || { tail -n 20 log >&2 && exit 2; }
}

write_sql() {
	local mode i
	for mode in delete wal; do
		echo "pragma journal_mode=$mode; create table $mode""_rows(id integer primary key, text);"
		for ((i = 0; i < 300; i++)); do
			echo "insert into $mode""_rows(text) values(hex(zeroblob(200)));"
			echo "select length(text) from $mode""_rows where id = $((i / 2));"
		done
	done >load.sql
}

# Sets $load to the options that run PROGRAM.
choose_load() {
	case $1 in
	nginx)
		load=(--add /usr/share/nginx/html --setup 'mkdir -p /var/lib/nginx'
			--client 'ab -q -n 1500 -c 20 http://server/ && ab -q -k -n 3000 -c 20 http://server/'
			-- nginx -c "$servers/nginx.conf")
		;;
	redis)
		load=(--client 'redis-benchmark -q -h server -n 3000 -t set,get,lpush'
			-- redis-server --protected-mode no --save '')
		;;
	sqlite)
		write_sql
		load=(--add load.sql -- sh -c 'sqlite3 /disk/database <load.sql')
		;;
	memcached)
		load=(--client 'memcslap --servers=server --concurrency=8 --execute-number=600 --test=get'
			-- memcached -u nobody -t 2)
		;;
	git)
		load=(--add /usr/include/linux --setup 'cp -r /usr/include/linux /disk/tree' -- sh -c 'cd /disk/tree &&
			git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a &&
			rm -r ./* && git checkout -q . && git status -s')
		;;
	*) echo "${0##*/}: error: no program is called $1" >&2 && exit 2 ;;
	esac
}
