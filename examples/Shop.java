// A shop beside Doorbuster, on the JDK 17 alone: it signs a buyer's token, buys, takes the money, and ships on a
// verified webhook. With `doorbuster serve` running on this machine:
//
//   export DOORBUSTER_ADMIN_KEY=$(cat doorbuster-data/admin_key)
//   export DOORBUSTER_TOKEN_SECRET=$(cat doorbuster-data/token_secret)
//   java examples/Shop.java http://127.0.0.1:8080

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

public class Shop {
    static final String ADMIN_KEY = setting("DOORBUSTER_ADMIN_KEY");
    static final String TOKEN_SECRET = setting("DOORBUSTER_TOKEN_SECRET");
    static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    // These two stand for the shop's database.
    static final Map<String, Long> VERSIONS = new ConcurrentHashMap<>();
    static final Map<String, CompletableFuture<Void>> SHIPPED = new ConcurrentHashMap<>();
    static URI doorbuster;

    public static void main(String[] args) throws Exception {
        doorbuster = URI.create(args.length > 0 ? args[0] : "http://127.0.0.1:8080");

        // Once, as the operator: a webhook and a sale.
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        var webhook = call("POST", "/v1/admin/webhooks", ADMIN_KEY, """
            {"url": "http://127.0.0.1:%s/events"}""".formatted(server.getAddress().getPort())).body();
        var key = Base64.getDecoder().decode(field(webhook, "secret").substring("whsec_".length()));
        server.createContext("/events", request -> receive(request, key));
        server.start();
        try {
            var sale = "java-" + UUID.randomUUID();
            call("POST", "/v1/admin/sales", ADMIN_KEY, """
                {"id": "%s", "name": "Phones", "currency": "CNY",
                 "items": [{"sku": "phone", "price": 449900, "stock": 10}]}""".formatted(sale));

            // For each buyer.
            var order = buy(sale, token("alice"));
            checkOut(order);
            shipment(field(order, "id")).get(60, TimeUnit.SECONDS);
        } finally {
            server.stop(1);
            call("DELETE", "/v1/admin/webhooks/" + field(webhook, "id"), ADMIN_KEY, "");
        }
    }

    /** The shop's server signs this for a buyer who is signed in, and hands it to their app. */
    static String token(String buyer) {
        var base64 = Base64.getUrlEncoder().withoutPadding();
        var claims = "{\"sub\":\"%s\",\"exp\":%s}".formatted(buyer, Instant.now().getEpochSecond() + 3600);
        var signed = base64.encodeToString("{\"alg\":\"HS256\",\"typ\":\"JWT\"}".getBytes(UTF_8))
            + "." + base64.encodeToString(claims.getBytes(UTF_8));
        return signed + "." + base64.encodeToString(hmac(TOKEN_SECRET.getBytes(UTF_8), signed));
    }

    /** What the buyer's app does. A refusal, such as sold_out, ends in an exception. */
    static String buy(String sale, String token) throws Exception {
        var answer = call("POST", "/v1/sales/" + sale + "/orders", token, "{\"sku\": \"phone\"}");
        var ticket = answer.headers().firstValue("Location").orElse("");
        while (answer.statusCode() == 202) {
            System.out.println("the claim is queued");
            answer = call("GET", ticket + "?wait=10", token, "");
        }
        return answer.body();
    }

    /** The shop's own checkout. It charges what Doorbuster says is owed, never what the app says. */
    static void checkOut(String fromApp) throws Exception {
        var path = "/v1/admin/orders/" + field(fromApp, "id");
        var order = call("GET", path, ADMIN_KEY, "").body();
        var amount = field(order, "checkout_amount"); // With any orders that left the cart with this one.
        System.out.printf("charging %s %s in minor units%n", amount, field(order, "currency"));
        var charge = "charge-" + UUID.randomUUID(); // The id that the shop's payment provider gave.
        // On 409 refund_due, the order can no longer be had: give the money back.
        call("POST", path + "/payments", ADMIN_KEY, """
            {"reference": "%s", "amount": %s, "currency": "%s"}"""
            .formatted(charge, amount, field(order, "currency")));
    }

    /** Events can come twice and out of order, so only one with a newer version of its order counts. */
    static void receive(HttpExchange request, byte[] key) throws IOException {
        var event = new String(request.getRequestBody().readNBytes(1 << 20), UTF_8);
        var isGenuine = isGenuine(request, event, key);
        if (isGenuine && field(event, "type").startsWith("order.")) {
            var order = event.substring(event.indexOf("\"data\""));
            var id = field(order, "id");
            var version = Long.parseLong(field(order, "version"));
            if (version > VERSIONS.getOrDefault(id, 0L)) {
                VERSIONS.put(id, version);
                // Several events can show a paid order, such as order.shipped, and only the first ships it.
                if (field(order, "status").equals("paid") && !shipment(id).isDone()) {
                    System.out.println("shipping order " + id);
                    shipment(id).complete(null);
                }
            }
        }
        request.sendResponseHeaders(isGenuine ? 204 : 401, -1);
        request.close();
    }

    static boolean isGenuine(HttpExchange request, String body, byte[] key) {
        var headers = request.getRequestHeaders();
        var timestamp = Objects.toString(headers.getFirst("webhook-timestamp"), "");
        if (!timestamp.matches("\\d{1,12}") || Math.abs(Instant.now().getEpochSecond() - Long.parseLong(timestamp)) > 300) {
            return false;
        }
        var signature = hmac(key, headers.getFirst("webhook-id") + "." + timestamp + "." + body);
        var expected = ("v1," + Base64.getEncoder().encodeToString(signature)).getBytes(UTF_8);
        // There are two signatures while the secret is rotated.
        return Arrays.stream(Objects.toString(headers.getFirst("webhook-signature"), "").split(" "))
            .anyMatch(given -> MessageDigest.isEqual(expected, given.getBytes(UTF_8)));
    }

    /** Tries again after silence, 429 or 503. The one key, like a payment's reference, makes that safe. */
    static HttpResponse<String> call(String method, String path, String bearer, String body) throws Exception {
        var request = HttpRequest.newBuilder(doorbuster.resolve(path)).timeout(Duration.ofSeconds(30))
            .headers("Authorization", "Bearer " + bearer, "Content-Type", "application/json")
            .header("Idempotency-Key", UUID.randomUUID().toString())
            .method(method, HttpRequest.BodyPublishers.ofString(body)).build();
        for (var triesLeft = 10; ; triesLeft--) {
            var waitSeconds = 1L;
            try {
                var answer = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
                if (answer.statusCode() < 300) return answer;
                if (triesLeft == 1 || (answer.statusCode() != 429 && answer.statusCode() != 503)) {
                    throw new IllegalStateException(method + " " + path + " gave " + answer.body());
                }
                waitSeconds = answer.headers().firstValueAsLong("Retry-After").orElse(1);
            } catch (IOException silence) {
                if (triesLeft == 1) throw silence;
            }
            TimeUnit.SECONDS.sleep(waitSeconds);
        }
    }

    static CompletableFuture<Void> shipment(String order) {
        return SHIPPED.computeIfAbsent(order, id -> new CompletableFuture<>());
    }

    /** The first field of that name. The JDK has no JSON library: use yours, to read and to write. */
    static String field(String json, String name) {
        return Pattern.compile("\"" + name + "\":\"?([^\",}]*)").matcher(json).results().findFirst().orElseThrow().group(1);
    }

    static byte[] hmac(byte[] key, String text) {
        try {
            var mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(key, "HmacSHA256"));
            return mac.doFinal(text.getBytes(UTF_8));
        } catch (GeneralSecurityException impossible) {
            throw new AssertionError("every JDK has HmacSHA256", impossible);
        }
    }

    static String setting(String name) {
        return Objects.requireNonNull(System.getenv(name), "set " + name);
    }
}
