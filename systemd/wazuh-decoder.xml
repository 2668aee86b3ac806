<!-- Copy to /var/ossec/etc/decoders/tercet.xml on the Wazuh manager.
     It reads Tercet's records from a syslog file or from journald. A JSON-lines file needs no decoder of its own. -->
<decoder name="tercet">
  <program_name>^tercet$</program_name>
  <plugin_decoder>JSON_Decoder</plugin_decoder>
</decoder>
