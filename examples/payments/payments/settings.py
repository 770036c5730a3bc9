from postbox.config.section import Secret, Section


class PaymentSettings(Section):
    webhook_secret: Secret = ""
    currency: str = "USD"
