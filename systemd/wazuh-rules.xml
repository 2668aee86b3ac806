<!-- Copy to /var/ossec/etc/rules/tercet.xml on the Wazuh manager. Change the ids if 100900 to 100919 are taken. -->
<group name="tercet,ids,">
  <rule id="100900" level="0">
    <decoded_as>tercet</decoded_as>
    <description>Tercet record from syslog</description>
  </rule>
  <rule id="100901" level="0">
    <decoded_as>json</decoded_as>
    <field name="event.module">^tercet$</field>
    <description>Tercet record from a JSON-lines file</description>
  </rule>

  <rule id="100910" level="8">
    <if_sid>100900, 100901</if_sid>
    <field name="event.kind">^alert$</field>
    <description>Tercet: $(message)</description>
  </rule>
  <rule id="100911" level="12">
    <if_sid>100910</if_sid>
    <field name="event.severity" type="pcre2">^([7-9]\d|100)$</field>
    <description>Tercet: $(message)</description>
  </rule>
  <rule id="100912" level="5">
    <if_sid>100900, 100901</if_sid>
    <field name="event.kind" negate="yes">^alert$</field>
    <field name="event.severity" type="pcre2">^([4-9]\d|100)$</field>
    <description>Tercet needs attention: $(message)</description>
  </rule>
</group>
