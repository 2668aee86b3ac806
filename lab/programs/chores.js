// What small Node programs do all day. With no argument, list the chores; with one, do it.
const fs = require("fs"), http = require("http"), children = require("child_process");
const { Worker } = require("worker_threads");
const files = fs.readdirSync("tree").flatMap((unit) => fs.readdirSync(`tree/${unit}`).map((name) => `tree/${unit}/${name}`));

const chores = {
  sync() { for (const file of files) { fs.statSync(file); fs.writeFileSync("copy", fs.readFileSync(file)); } },
  async promises() { for (const file of files) await fs.promises.appendFile("all", await fs.promises.readFile(file)); },
  streams() { for (const file of files) fs.createReadStream(file).pipe(require("zlib").createGzip()).pipe(fs.createWriteStream("gz")); },
  timers(left = 400) { if (left) setTimeout(() => { fs.appendFileSync("log", `${new Date()}\n`); chores.timers(left - 1); }, 1); },
  garbage() { let kept = []; for (let n = 0; n < 3e6; n++) kept[n % 2e5] = { n, text: `${n}` }; },
  children() { for (let n = 0; n < 20; n++) { children.execSync("true"); children.exec("echo lab"); } },
  workers() { for (let n = 0; n < 3; n++) new Worker("for (let n = 0; n < 200; n++) console.log(n)", { eval: true }); },
  web() {
    const server = http.createServer((request, reply) => fs.createReadStream(`.${request.url}`).pipe(reply));
    server.listen(0, "127.0.0.1", async () => {
      for (const file of files) await (await fetch(`http://127.0.0.1:${server.address().port}/${file}`)).text();
      process.exit();
    });
  },
};
process.argv[2] ? chores[process.argv[2]]() : console.log(Object.keys(chores).join(" "));
