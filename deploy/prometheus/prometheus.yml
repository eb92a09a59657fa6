rule_files: [alerts.yml]

scrape_configs:
  - job_name: waypost
    # A key with the scope `metrics`, from Settings → Keys.
    authorization:
      credentials_file: waypost.key
    # List each replica, not the proxy before them. In Kubernetes, use this in its place:
    #   dns_sd_configs: [{names: [waypost-replicas.default.svc], type: A, port: 8700}]
    static_configs:
      - targets: ["127.0.0.1:8700"]
