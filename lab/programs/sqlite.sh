# Store readings one transaction at a time, query them, and compact the database.
set -e
for journal in delete wal; do
    {
        echo "pragma journal_mode=$journal; pragma synchronous=off; pragma cache_size=20;"
        echo "create table if not exists readings(sensor, value, note);"
        seq "$FILES" | sed "s/.*/insert into readings values (&, $SEED, randomblob(& * 20));/"
        echo "select sensor, avg(value), max(length(note)) from readings group by 1 order by 2 limit 3;"
        echo "delete from readings where rowid % 3 > 0; vacuum; pragma integrity_check;"
    } | sqlite3 "$journal.db"
done
