from datetime import datetime, timezone

from shop.models import Customer

Customer.objects.create(name="Old").order_set.create(total="1.50", paid=False, due=datetime(2024, 1, 1, tzinfo=timezone.utc))
