# The usual pipelines of a shell job.
set -e
find tree -name '*.log' -exec cat {} + | cut -d' ' -f2 | sort | uniq -c | sort -rn | head -3
grep -rl "pump $((SEED % 1000))" tree | wc -l
for file in tree/unit0/*; do
    head -40 "$file" | while read -r _ name value; do
        echo "$name=$value"
    done >>summary
    sed -i 's/tank/TANK/' "$file"
done
cp -a tree copy
diff -r tree copy
chmod -R go-w copy
du -s copy
ls -lR copy | tail -1
rm -r copy summary
date
