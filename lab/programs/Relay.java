import java.io.*;
import java.net.*;
import java.util.concurrent.*;

/** Logs each line that it is sent and sends it back, on a pool of threads. */
public class Relay {
    public static void main(String[] arguments) throws IOException {
        var listener = new ServerSocket(Integer.parseInt(arguments[0]), 64, InetAddress.getLoopbackAddress());
        var log = new PrintStream(new FileOutputStream("relay.log"), true);
        var pool = Executors.newCachedThreadPool();
        while (true) {
            var client = listener.accept();
            pool.submit(() -> {
                try (client; var lines = new BufferedReader(new InputStreamReader(client.getInputStream()))) {
                    client.setSoTimeout(60_000);
                    client.setTcpNoDelay(true);
                    for (String line; (line = lines.readLine()) != null; ) {
                        log.println(line.length());
                        client.getOutputStream().write((line + "\n").getBytes());
                    }
                }
                return null;
            });
        }
    }
}
